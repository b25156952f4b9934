from .baselines import BASELINES as BASELINES
from .figure import draw_scores as draw_scores
from .scorecard import score as score
from .storage import Scorecard as Scorecard
from .storage import read_scorecard as read_scorecard
from .tasks import TASKS as TASKS
