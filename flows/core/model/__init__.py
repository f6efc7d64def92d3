"""The stored records, and what follows from them."""
