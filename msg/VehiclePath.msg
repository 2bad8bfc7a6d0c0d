# The part of the predicted futures that takes this path, 0 to 1.
float32 share

# The vehicle's centre at each step from the present, for as long as it is followed.
geometry_msgs/Point[] points
