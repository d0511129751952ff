"""A local model as replicas on a Ray cluster. Only the driver, a child process, imports Ray."""

from handraise.models.replicas.messages import Cluster
from handraise.models.replicas.model import RayModel

__all__ = ["Cluster", "RayModel"]
