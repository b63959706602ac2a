"""Joint distributions in two and more dimensions, as mixtures of normals."""

from unsmear.joint.deconvolve import deconvolve_joint
from unsmear.joint.result import JointFit, JointPosterior

__all__ = ["JointFit", "JointPosterior", "deconvolve_joint"]
