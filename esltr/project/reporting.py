"""`report` and `plan`."""

from esltr.project.base import ProjectBase


class Reporting(ProjectBase):
    pass
