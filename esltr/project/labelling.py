"""`label` and `calibrate`."""

from esltr.project.base import ProjectBase


class Labelling(ProjectBase):
    pass
