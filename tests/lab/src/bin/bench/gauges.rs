//! Instruments: a process's CPU and memory, the moment at which an object changes, and the report.

use std::{
    fmt::Display,
    fs,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use trefoil_lab::{Kube, Operator, eventually_within};

const CLIENTS: usize = 4;
pub const PATIENCE: Duration = Duration::from_mins(15);
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

pub fn heading(text: &str) {
    println!("\n{text}");
}

pub fn report(what: &str, value: impl Display) {
    println!("  {what:<58} {value}");
}

/// Reports a minute that begins after `settling`.
pub fn at_rest(operator: &Operator, settling: Duration) {
    const REST: Duration = Duration::from_mins(1);
    thread::sleep(settling);
    let (cpu, writes) = (operator.cpu(), operator.writes());
    thread::sleep(REST);
    let share = 100.0 * operator.cpu().saturating_sub(cpu).div_duration_f64(REST);
    report("a minute at rest", format!("{share:.2}% of a core, {} writes", operator.writes() - writes));
}

/// Calls `work` for each number below `count`, from four clients.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for client in 0..CLIENTS {
            let work = &work;
            scope.spawn(move || (client..count).step_by(CLIENTS).for_each(work));
        }
    });
}

pub fn median(mut samples: Vec<Duration>) -> String {
    samples.sort_unstable();
    format!(
        "{:.1?} (slowest of {}: {:.1?})",
        samples[samples.len() / 2],
        samples.len(),
        samples[samples.len() - 1]
    )
}

/// What Linux says about the operator's process.
pub trait Usage {
    fn cpu(&self) -> Duration;
    fn peak_memory(&self) -> String;
    fn memory(&self) -> String;

    fn bytes_sent(&self) -> u64;
    fn writes(&self) -> u32;
    /// Waits until it has made `passes` passes and then, for a second, no write and no more passes than a resync.
    fn await_rest(&self, passes: usize);
}

impl Usage for Operator {
    fn cpu(&self) -> Duration {
        let read = |file| fs::read_to_string(format!("/proc/{}/{file}", self.id())).unwrap();
        let ticks: u64 =
            read("stat").split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum();
        // This one is exact, but is of the main thread alone.
        let nanoseconds = read("schedstat").split(' ').next().unwrap().parse().unwrap();
        Duration::from_millis(ticks * 10).max(Duration::from_nanos(nanoseconds))
    }

    fn peak_memory(&self) -> String {
        mebibytes(self, "VmHWM")
    }

    fn memory(&self) -> String {
        mebibytes(self, "VmRSS")
    }

    fn bytes_sent(&self) -> u64 {
        let counters = fs::read_to_string(format!("/proc/{}/io", self.id())).unwrap();
        counters.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse().unwrap()
    }

    fn writes(&self) -> u32 {
        self.write_count().try_into().unwrap()
    }

    fn await_rest(&self, passes: usize) {
        // A resync of the largest fleet here takes up to this many objects a second, and never ends.
        const RESYNCED: usize = 10;
        let mut before = None;
        eventually_within(PATIENCE, "Trefoil to rest", || {
            thread::sleep(Duration::from_secs(1));
            let (done, writes) = self.work_done();
            let done = usize::try_from(done).unwrap();
            let is_quiet = before
                .replace((done, writes))
                .is_some_and(|(earlier, written)| done <= earlier + RESYNCED && writes == written);
            (is_quiet && done >= passes).then_some(()).ok_or(self.log_tail())
        });
    }
}

fn mebibytes(operator: &Operator, field: &str) -> String {
    let kibibytes = u32::try_from(operator.kibibytes(field).unwrap()).unwrap();
    format!("{:.1} MiB", f64::from(kibibytes) / 1024.0)
}

/// A watch on the metadata of one kind, which notes when each event arrived.
pub struct Changes(mpsc::Receiver<Instant>);

impl Changes {
    pub fn watch(kube: &Kube, kind: &str) -> Self {
        Self(kube.watch(&format!("{}?", kube.collection(kind)), METADATA_ONLY, |_| Instant::now()))
    }

    /// When the last of the next `count` events arrived.
    pub fn after(&self, count: usize) -> Instant {
        (0..count).map(|_| self.0.recv_timeout(PATIENCE).expect("an event")).max().unwrap()
    }
}
