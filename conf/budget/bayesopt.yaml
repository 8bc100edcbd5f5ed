method: bayesopt
