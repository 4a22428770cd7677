"""Reading the mount's tables."""

RUNS_COLUMNS = ("sandboxID template templateID buildID start end outcome reason runSeconds "
                "cpuCount memoryMB metadata").split()
TOP_COLUMNS = ("sandboxID template cpuUsedPct cpuCount memUsed memTotal diskUsed diskTotal "
               "timestamp metadata").split()


def read_table(path, columns):
    """Returns a dict for each line, once the header and the shape of every line are right."""
    header, *lines, last = [line.split("\t") for line in path.read_bytes().decode().split("\n")]
    assert header == columns and last == [""]
    assert all(len(line) == len(columns) and all(line) for line in lines)
    return [dict(zip(columns, line)) for line in lines]
