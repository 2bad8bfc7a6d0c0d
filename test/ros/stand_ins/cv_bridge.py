"""Stands in for the part of cv_bridge that the node uses, on replay's unpacking."""

from fiery_ros.inputs.images import unpack_pixels


class CvBridge:
    imgmsg_to_cv2 = staticmethod(unpack_pixels)
