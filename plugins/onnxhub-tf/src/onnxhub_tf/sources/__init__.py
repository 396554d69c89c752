"""Where a graph, its signatures and its weights come from: files, or objects in memory."""
