//! How many threads to run by default.

use std::{collections::BTreeSet, fs, num::NonZero, path::Path, thread};

/// With fewer performance cores than this, the efficiency cores are needed too.
const ENOUGH_FAST_CORES: usize = 4;

/// One for each physical or performance core, within the affinity mask and the cgroup's quota.
pub fn default_threads() -> usize {
    threads_within(thread::available_parallelism().map_or(1, NonZero::get), Path::new("/"))
}

fn threads_within(limit: usize, root: &Path) -> usize {
    // A lone core does gain from its second thread, which keeps more reads in flight.
    useful_cores(root).map_or(limit, |cores| cores.max(2).min(limit))
}

/// `None` where there is no Linux to ask.
fn useful_cores(root: &Path) -> Option<usize> {
    let read = |path: &str| fs::read_to_string(root.join(path)).ok();
    let about = |cpu: usize, fact: &str| read(&format!("sys/devices/system/cpu/cpu{cpu}/{fact}"));
    let cores = |cpus: &[usize]| {
        let siblings = cpus.iter().map(|&cpu| about(cpu, "topology/thread_siblings_list"));
        Some(siblings.collect::<Option<BTreeSet<_>>>()?.len())
    };
    let status = read("proc/self/status")?;
    let allowed = cpu_list(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?)?;

    // Intel lists its efficiency cores, and Arm gives each core a capacity.
    let efficient = read("sys/devices/cpu_atom/cpus").and_then(|list| cpu_list(&list)).unwrap_or_default();
    let capacity = |cpu: usize| about(cpu, "cpu_capacity")?.trim().parse::<usize>().ok();
    let capacities: Vec<_> = allowed.iter().map(|&cpu| capacity(cpu).unwrap_or(0)).collect();
    let top = *capacities.iter().max()?;
    let fast = allowed.iter().zip(capacities).filter(|(cpu, own)| 2 * own >= top && !efficient.contains(cpu));
    let fast: Vec<_> = fast.map(|(&cpu, _)| cpu).collect();
    cores(&fast).filter(|&count| count >= ENOUGH_FAST_CORES).or_else(|| cores(&allowed))
}

/// Reads the kernel's form, `0-3,8`.
fn cpu_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each core is its thread count and a kind: `p` performance, `e` Intel's efficiency, `l` Arm's little.
    fn threads(cores: &[(usize, usize, char)], allowed: &str, limit: usize) -> usize {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: String| {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text + "\n").unwrap();
        };
        write("proc/self/status", format!("Name:\thako\nCpus_allowed_list:\t{allowed}"));
        let mut first = 0;
        for &(count, width, kind) in cores {
            let end = first + count * width;
            for cpu in first..end {
                let (folder, core) =
                    (format!("sys/devices/system/cpu/cpu{cpu}"), cpu - (cpu - first) % width);
                write(
                    &format!("{folder}/topology/thread_siblings_list"),
                    format!("{core}-{}", core + width - 1),
                );
                write(&format!("{folder}/cpu_capacity"), if kind == 'l' { "400" } else { "1024" }.into());
            }
            if kind == 'e' {
                write("sys/devices/cpu_atom/cpus", format!("{first}-{}", end - 1));
            }
            first = end;
        }
        threads_within(limit, root.path())
    }

    #[test]
    fn threads_follow_cores_affinity_and_quota() {
        assert_eq!(threads(&[(8, 2, 'p')], "0-15", 16), 8);
        assert_eq!(threads(&[(8, 2, 'p')], "0-3,8", 5), 3);
        assert_eq!(threads(&[(8, 1, 'p')], "0-7", 2), 2);
        assert_eq!(threads(&[(8, 1, 'p')], "0", 1), 1);
        assert_eq!(threads(&[(1, 2, 'p')], "0-1", 2), 2);
        assert_eq!(threads(&[(8, 1, 'p'), (12, 1, 'e')], "0-19", 20), 8);
        assert_eq!(threads(&[(8, 1, 'p'), (12, 1, 'e')], "8-19", 12), 12);
        assert_eq!(threads(&[(2, 2, 'p'), (8, 1, 'e')], "0-11", 12), 10);
        assert_eq!(threads(&[(4, 1, 'l'), (4, 1, 'p')], "0-7", 8), 4);
        assert_eq!(threads(&[], "0-5", 6), 6);
    }
}
