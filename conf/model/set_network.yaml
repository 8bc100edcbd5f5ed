name: set_network
