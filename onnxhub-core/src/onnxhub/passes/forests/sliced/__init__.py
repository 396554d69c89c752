"""A forest as standard tensor ops with no branch, in which one uint64 holds an answer for 64 rows.

A Loop takes a block of rows at a time, so its memory does not grow with the batch. For each block:

1. `bins.py` finds each value's place among its column's thresholds. Only this step compares floats.
2. `masks.py` makes of those the mask of the rows that go right, for every split at once.
3. `tops.py` takes the masks down the top of each tree, to the bits of the number of the node where each row ends.
4. `words.py` transposes those bits, which gives that number for each row and tree.
5. `walks.py` takes the rows on through the levels below the top, if there are any.
6. `sums.py` looks the leaves up, and adds them.

For symmetric trees, `in_bytes.py` takes the place of steps 2 to 5.
"""
