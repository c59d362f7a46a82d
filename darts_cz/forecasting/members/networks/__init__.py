"""The member that trains Darts' networks or regression models on windows."""
