"""The user's problem in the solver's terms, and its solution back in the user's."""
