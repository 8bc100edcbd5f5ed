name: bags
