"""What learners are fed, and how far actors may run ahead of them."""
