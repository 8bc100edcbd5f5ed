# Chosen by the kind and size of the data.
_target_: null
