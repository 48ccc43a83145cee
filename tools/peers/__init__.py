"""Times benchrun against the libraries that a user would otherwise pick."""
