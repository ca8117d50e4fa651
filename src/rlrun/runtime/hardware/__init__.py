"""Two processes that watch each other: the loop ticks, and the supervisor does all the rest."""
