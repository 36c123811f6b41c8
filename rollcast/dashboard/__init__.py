"""`rollcast dashboard`: a page that shows every environment, and lets a person step in."""
