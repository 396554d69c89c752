"""What the interpreter holds in place of data, and how the values of two paths become one."""
