name: gaussians
