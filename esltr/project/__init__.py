"""One method a command: read, call a stage, save.

Methods import their stage when they run, so that no command pays for another's libraries.
"""

from esltr.project.features import Features
from esltr.project.featuresets import FeatureSets
from esltr.project.labelling import Labelling
from esltr.project.reporting import Reporting
from esltr.project.serving import Serving
from esltr.project.simulating import Simulating


class Project(Labelling, Features, FeatureSets, Simulating, Serving, Reporting):
    """A folder with an `esltr.yaml`. Each method does the job of its command, and prints nothing."""
