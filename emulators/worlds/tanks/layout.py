"""Where each number is in a tank's observation."""

# A tank, whether it is the observer or another.
HEALTH, X, Y, HEADING_SIN, HEADING_COS, VX, VY, TURRET_SIN, TURRET_COS, RADIUS = range(10)
# Another has these too.
DISTANCE, BEARING_SIN, BEARING_COS = range(10, 13)

OWN_SIZE, OTHER_SIZE = RADIUS + 1, BEARING_COS + 1
