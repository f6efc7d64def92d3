"""What proposes calls and writes replies: a model, or typed commands in its place."""
