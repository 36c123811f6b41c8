"""The torch modules that learners train and actors run."""
