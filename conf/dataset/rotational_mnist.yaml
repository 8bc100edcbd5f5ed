name: rotational_mnist
