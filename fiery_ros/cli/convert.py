"""Write a scene of nuScenes or Lyft as a bag that replay and the node take as it is."""

from fiery_ros.cli import options


def configure(command: options.Parser) -> None:
    command.add_argument("dataset", choices=["nuscenes", "lyft"], help="Both have one schema.")
    command.add_argument("data", type=options.path, help="The dataset's folder.")
    command.add_argument("--scene", required=True, help="Its name, such as scene-0103, or 103.")
    options.add_out(command)
    text = "Also the images between the keyframes."
    command.add_argument("--sweeps", action="store_true", help=text)


def run(arguments: options.Arguments) -> None:
    from fiery_ros.datasets.convert import convert

    keyframes = convert(arguments.data, arguments.scene, arguments.out, arguments.sweeps)
    print(f"Wrote {keyframes} keyframes to {arguments.out}")
