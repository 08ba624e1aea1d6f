"""`serve`."""

from esltr.project.base import ProjectBase


class Serving(ProjectBase):
    pass
