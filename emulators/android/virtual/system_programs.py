"""Android's commands for properties, files, settings and apps, as far as rollcast uses them."""

from rollcast.emulators.android.device.shell import ShellChannel
from rollcast.emulators.android.virtual.phone import APPS, PHYSICAL_DENSITY, PHYSICAL_SIZE, Phone
from rollcast.emulators.android.virtual.shell import Program
from rollcast.emulators.android.virtual.terminal import Terminal
from rollcast.emulators.worlds.hillclimb.app import ACTIVITY

_SIDES = range(200, 4097)
_ZIP = b"PK"
_VIEWPORT = (
    "  Viewport INTERNAL: displayId={}, orientation={}, logicalFrame={}, physicalFrame={}, "
    "deviceSize={}"
)


class SystemPrograms:
    def __init__(self, phone: Phone) -> None:
        self._phone = phone
        self._staged: list[bool] = []  # whether each file of an install is an archive

    def table(self) -> dict[str, Program]:
        names = "am cat cmd dumpsys echo getprop mkdir monkey mv pidof pm settings test true wm"
        return {name: getattr(self, f"_{name}") for name in names.split()}

    async def _true(self, arguments: list[str], terminal: Terminal) -> None:
        pass

    async def _mkdir(self, arguments: list[str], terminal: Terminal) -> None:
        """Files are kept by their whole paths."""

    async def _echo(self, arguments: list[str], terminal: Terminal) -> None:
        await terminal.print(" ".join(arguments))

    async def _test(self, arguments: list[str], terminal: Terminal) -> int:
        return int(not self._phone.files.get(arguments[1]))

    async def _cat(self, arguments: list[str], terminal: Terminal) -> None:
        path, size = arguments[arguments.index(">") + 1], 0
        while data := await terminal.read():
            size += len(data)
        self._phone.store(path, size)

    async def _mv(self, arguments: list[str], terminal: Terminal) -> None:
        self._phone.store(arguments[1], self._phone.files.pop(arguments[0]))

    async def _getprop(self, arguments: list[str], terminal: Terminal) -> None:
        properties = {
            "sys.boot_completed": 1,
            "ro.build.version.sdk": self._phone.options.api_level,
            "ro.product.cpu.abilist": "x86_64,arm64-v8a",
            "ro.product.model": "rollcast virtual device",
        }
        listing = "\n".join(f"[{name}]: [{value}]" for name, value in properties.items())
        await terminal.print(properties.get(arguments[0], "") if arguments else listing)

    async def _settings(self, arguments: list[str], terminal: Terminal) -> None:
        match arguments:
            case ["put", _, key, value]:
                self._phone.settings[key] = value
            case ["delete", _, key]:
                self._phone.settings.pop(key, None)
            case ["get", _, key]:
                await terminal.print(self._phone.settings.get(key, "null"))
            case _:
                raise ValueError

    async def _wm(self, arguments: list[str], terminal: Terminal) -> None:
        match arguments:
            case ["size"]:
                await terminal.print("Physical size: {}x{}".format(*PHYSICAL_SIZE))
                if self._phone.natural_size != PHYSICAL_SIZE:
                    await terminal.print("Override size: {}x{}".format(*self._phone.natural_size))
            case ["size", "reset"]:
                self._phone.natural_size = PHYSICAL_SIZE
            case ["size", size] if all(int(side) in _SIDES for side in size.split("x")):
                width, height = map(int, size.split("x"))
                self._phone.natural_size = width, height
            case ["density"]:
                await terminal.print(f"Physical density: {PHYSICAL_DENSITY}")
                if self._phone.density != PHYSICAL_DENSITY:
                    await terminal.print(f"Override density: {self._phone.density}")
            case ["density", density]:
                self._phone.density = PHYSICAL_DENSITY if density == "reset" else int(density)
            case _:
                raise ValueError

    async def _dumpsys(self, arguments: list[str], terminal: Terminal) -> None:
        phone = self._phone
        front = f"{phone.package}/{ACTIVITY}" if phone.app else "com.android.launcher3/.Launcher"
        viewports = (
            _VIEWPORT.format(-1, 0, [0] * 4, [0] * 4, [0] * 2),
            _VIEWPORT.format(
                0, phone.rotation, [0, 0, *phone.size], [*phone.letterbox], [*phone.panel]
            ),
        )
        answers = {
            "input": "\n".join(viewports),
            "activity": f"  mResumedActivity: ActivityRecord{{1 u0 {front} t1}}",
        }
        await terminal.print(answers[arguments[0]])

    async def _pidof(self, arguments: list[str], terminal: Terminal) -> int:
        if is_running := arguments == [self._phone.package]:
            await terminal.print(1234)
        return int(not is_running)

    async def _am(self, arguments: list[str], terminal: Terminal) -> None:
        match arguments:
            case ["force-stop", package]:
                if package == self._phone.package:
                    self._phone.stop()
            case ["start", *_, name] if name in (f"{package}/{ACTIVITY}" for package in APPS):
                self._phone.launch(name.partition("/")[0])
            case ["start", *_, name]:
                await terminal.print(f"Error: Activity {name} does not exist.", ShellChannel.STDERR)
            case _:
                raise ValueError

    async def _monkey(self, arguments: list[str], terminal: Terminal) -> int:
        await terminal.print("** SYS_KEYS has no physical keys but with factor 2.0%.")
        return 251

    async def _cmd(self, arguments: list[str], terminal: Terminal) -> None:
        match arguments:
            case ["package", "resolve-activity", "--brief", *_, package] if package in APPS:
                await terminal.print(f"priority=0 isDefault=false\n{package}/{ACTIVITY}")
            case ["package", "resolve-activity", *_]:
                await terminal.print("No activity found")
            case _:
                raise ValueError

    async def _pm(self, arguments: list[str], terminal: Terminal) -> int:
        """Any archive installs, and is then forgotten."""
        match arguments:
            case ["path", package] if package not in APPS:
                return 1
            case ["path", package]:
                await terminal.print(f"package:/data/app/{package}/base.apk")
            case ["list", "packages", *_]:
                await terminal.print("\n".join(f"package:{package}" for package in APPS))
            case ["set-permission-flags", _, _, "user-fixed"]:
                self._phone.asks_about_notifications = False
            case ["install-create" | "install-abandon", *_]:
                self._staged = []
                await terminal.print("Success: created install session [1]")
            case ["install-write", "-S", size, *_]:
                data = await terminal.read()
                is_archive, left = data.startswith(_ZIP), int(size) - len(data)
                while left > 0 and (data := await terminal.read()):
                    left -= len(data)
                self._staged.append(is_archive and left == 0)
                await terminal.print(f"Success: streamed {size} bytes")
            case ["install-commit", _] if self._staged and all(self._staged):
                await terminal.print("Success")
            case ["install-commit", _]:
                await terminal.print("Failure [INSTALL_PARSE_FAILED_NOT_APK]")
                return 1
            case _:
                raise ValueError
        return 0
