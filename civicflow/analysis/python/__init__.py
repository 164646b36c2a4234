"""An analysis that is a function of the user's."""
