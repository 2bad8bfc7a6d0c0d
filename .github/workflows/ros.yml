name: ROS 2
on: [push, pull_request]

permissions:
  contents: read

jobs:
  node:
    runs-on: ubuntu-latest
    container: ros:${{ matrix.distro }}
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: |
          apt-get update
          apt-get install --yes python3-venv
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --yes --from-paths . --ignore-src
          python3 -m venv --system-site-packages .venv
          .venv/bin/pip install --upgrade pip
          .venv/bin/pip install --no-cache-dir "numpy<2" "pytest>=8" --editable .
      - name: Test on the real packages
        env:
          # ROS 2's own pytest plugins do not load in a current pytest.
          PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1"
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          # Fails here if the tests would skip, or use a stand-in.
          .venv/bin/python -c "import colcon_core, cv_bridge, message_filters, ros2bag, ros2launch, tf2_ros"
          .venv/bin/pytest test/ros
