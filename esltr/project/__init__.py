"""One method a command: read, call a stage, save.

Methods import their stage when they run, so that no command pays for another's libraries.
"""

from esltr.project.checking import Checking
from esltr.project.featuresets import FeatureSets
from esltr.project.models import Models
from esltr.project.reporting import Reporting
from esltr.project.running import Running
from esltr.project.simulating import Simulating


class Project(Running, Models, FeatureSets, Simulating, Reporting, Checking):
    """A folder with an `esltr.yaml`. Each method does the job of its command, and prints nothing."""
