"""What only `dev` uses: the playground, reloading and the local Redis."""
