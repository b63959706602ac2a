"""Joint distributions in two and more dimensions, as mixtures of normals."""

from unsmear.joint.deconvolve import deconvolve_joint
from unsmear.joint.posterior import JointPosterior
from unsmear.joint.result import JointFit

__all__ = ["JointFit", "JointPosterior", "deconvolve_joint"]
