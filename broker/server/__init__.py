"""The broker's socket: who may connect, and what each request does."""
