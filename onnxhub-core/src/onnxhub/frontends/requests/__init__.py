"""The front end for a function that serves one request. One call is one row of the file."""
