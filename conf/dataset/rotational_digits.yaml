name: rotational_digits
