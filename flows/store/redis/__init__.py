"""How Redis is used: the connection, the one commit, and the lanes of jobs."""
