"""The typed keys of views, apart from the code that reads their files."""
