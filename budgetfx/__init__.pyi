from .data.bags import BagTable as BagTable
from .data.rotational import RotationalDigits as RotationalDigits
from .data.rotational import RotationalMnist as RotationalMnist
from .data.sensor_field import SensorField as SensorField
from .data.table import Table as Table
from .data.tao import Tao as Tao
from .errors import BudgetfxError as BudgetfxError
from .experiments.compare import compare as compare
from .experiments.contexts import contexts as contexts
from .experiments.match import match as match
from .experiments.predict import predict as predict
from .experiments.report import report as report
from .experiments.train import train as train
from .models.kernel_settings import Fourier as Fourier
from .models.kernel_settings import Regress as Regress
from .models.kernel_settings import SetKernel as SetKernel
from .results.result import Result as Result
from .results.store import load as load
from .results.store import save as save
from .settings import MLP as MLP
from .settings import Budget as Budget
from .settings import Compare as Compare
from .settings import Linear as Linear
from .settings import Match as Match
from .settings import Optimizer as Optimizer
from .settings import SetNetwork as SetNetwork

__version__: str
