"""Reports, made from run folders and nothing else."""


def write_report(run, result) -> None:
    pass
