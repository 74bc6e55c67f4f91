"""The build benchmark's results, as Markdown tables and as a chart."""

from pathlib import Path

OURS = "scons-accel"
TOOLS = [OURS, "CMake", "CMake --threads", "CMake sccache", "Meson"]
ONE_FILE, ONE_ARCH = "One file, nine architectures", "Cold, one architecture"
WHOLE_LOOP = "The edit loop"
EDIT_LOOP = [
    "Cold, nine architectures",
    "No-op",
    "Comment in a shared header",
    "Host-only edit",
    "Kernel-only edit",
    "That edit undone",
    "An architecture added",
    "A second checkout",
]
SIZES = ("small", "large")


def _with_total(times: dict[str, float]) -> dict[str, float]:
    return {**times, WHOLE_LOOP: sum(times[step] for step in EDIT_LOOP)}


def _complete(results: dict) -> dict:
    """The projects for which every tool has been through the edit loop."""
    return {
        size: {tool: _with_total(results[size][tool]) for tool in TOOLS}
        for size in SIZES
        if all(EDIT_LOOP[-1] in results.get(size, {}).get(tool, {}) for tool in TOOLS)
    }


def tables(results: dict) -> str:
    lines = []
    for size, times in _complete(results).items():
        lines += [
            "",
            f"| {size.title()} project, seconds | {' | '.join(TOOLS)} | Best peer / ours |",
        ]
        lines.append("|---" + "|--:" * (len(TOOLS) + 1) + "|")
        for step in times[OURS]:
            ours, *peers = (times[tool][step] for tool in TOOLS)
            cells = " | ".join(f"{time:.{1 if time >= 1 else 2}f}" for time in (ours, *peers))
            lines.append(f"| {step} | {cells} | {min(peers) / ours:.2f}x |")
    lines += ["", "| nvcc | Architectures | scons-accel, s | Best peer, s | Ratio |"]
    lines.append("|---" + "|--:" * 4 + "|")
    for version, row in sorted(results.get("cold", {}).items(), reverse=True):
        ours, peer = row["times"][OURS], min(s for t, s in row["times"].items() if t != OURS)
        lines.append(
            f"| {version} | {row['archs']} | {ours:.1f} | {peer:.1f} | {peer / ours:.2f}x |"
        )
    lines += ["", "| No-op | Plain SCons, .cpp | scons-accel, .cu | Ratio |", "|---|--:|--:|--:|"]
    for count, row in results.get("no-op", {}).items():
        for plain, ours, unit in zip(row["cpp"], row["cu"], ("s", "MiB"), strict=True):
            lines.append(
                f"| {count} sources, {unit} | {plain:.3g} | {ours:.3g} | {ours / plain:.2f} |"
            )
    lines += [
        "",
        "| Sources, programs | Cold, s | MiB | No-op, s | MiB |",
        "|---" + "|--:" * 4 + "|",
    ]
    for targets, row in results.get("scale", {}).items():
        cells = " | ".join(f"{figure:.3g}" for figure in row)
        lines.append(f"| {int(targets) * 10:,}, {targets} | {cells} |")
    return "\n".join(lines)


def chart(results: dict, path: Path) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    complete = _complete(results)
    if not complete:
        return
    steps = [EDIT_LOOP[0], ONE_ARCH, EDIT_LOOP[2], EDIT_LOOP[3], WHOLE_LOOP]
    figure = Figure(figsize=(12, 1.9 * len(complete)), layout="constrained")
    grid = figure.subplots(len(complete), len(steps), sharey=True, squeeze=False)
    for row, (size, times) in zip(grid, complete.items(), strict=True):
        row[0].set_ylabel(f"{size} project")
        for axes, step in zip(row, steps, strict=True):
            seconds = [times[tool][step] for tool in reversed(TOOLS)]
            bars = axes.barh(TOOLS[::-1], seconds, color=["#b0b7bf"] * 4 + ["#2a7d2e"])
            axes.bar_label(bars, fmt="%.1f s", padding=2, fontsize=9)
            axes.set_title(step, fontsize=9, loc="left")
            axes.set(xticks=[], xlim=(0, max(seconds) * 1.3))
            axes.spines[["top", "right", "bottom"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
