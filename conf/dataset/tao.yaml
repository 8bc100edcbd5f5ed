name: tao
