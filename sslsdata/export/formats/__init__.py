"""One module for each format, with a function `write(contents)`, and the table of them."""
