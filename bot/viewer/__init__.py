"""The page that shows a file to someone who has pressed Open."""
