"""A folder laid out as a device's /sys, /proc, /dev and /etc."""

from edge_agoe.governor.sensors import Sensors


class Board:
    def __init__(self, root):
        self.root, self.sensors = root, Sensors(root)

    def write(self, folder, **files):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (self.root / folder / name).write_text(f"{value}\n")

    def heat(self, celsius, zone=0, kind="cpu-thermal"):
        self.write(f"sys/class/thermal/thermal_zone{zone}", type=kind, temp=1000 * celsius)

    def charge(self, percent):
        self.write("sys/class/power_supply/BAT0", type="Battery", capacity=percent)

    def supply(self, volts):
        rails = {"in1_label": "VDD_SOC", "in1_input": 1, "in2_label": "VDD_IN"}
        self.write("sys/class/hwmon/hwmon3", **rails, in2_input=round(1000 * volts))

    def free(self, mib):
        self.write("proc", meminfo=f"MemFree: 1 kB\nMemAvailable:   {1024 * mib} kB")
