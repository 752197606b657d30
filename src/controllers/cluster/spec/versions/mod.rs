//! Whether the versions in the spec may follow those that have written the data.

use crate::controllers::cluster::config::children::K0S_CONTAINER;
use crate::controllers::cluster::config::version::{ETCD_STEPPING_STONES, Release, SteppingStone, tag_of};
use crate::controllers::cluster::config::{Config, images};
use crate::controllers::cluster::data::{Data, Track};
use crate::controllers::cluster::error::Error;
use crate::controllers::cluster::host::Observed;

pub fn check(config: &Config, seen: &Observed, data: &Data) -> Result<(), Error> {
    check_steps(config, data)?;
    check_tag(config, data)?;
    check_digest(config, seen)
}

/// Refuses downgrades, and upgrades that skip a version which the data must pass through.
fn check_steps(config: &Config, data: &Data) -> Result<(), Error> {
    if data.allows_any_version {
        return Ok(());
    }
    check_step(&data.k0s, "k0s", &config.version, |release| release, &[])?;
    // Within a minor version, etcd reads newer data.
    let Some(etcd) = config.etcd() else { return Ok(()) };
    check_step(&data.etcd, "etcd", &etcd.image, Release::series, &ETCD_STEPPING_STONES)
}

/// `stones` are the releases that must have run before their minor version is left.
fn check_step(
    track: &Track,
    program: &str,
    wanted: &str,
    rank: fn(Release) -> Release,
    stones: &[SteppingStone],
) -> Result<(), Error> {
    let Some(latest) = track.latest() else { return Ok(()) };
    if track.intended() == Some(wanted) {
        return Ok(());
    }
    let (Some(release), Some(newest)) = (Release::of_image(wanted), Release::of_image(latest)) else {
        let is_same = |ran: &String| ran == wanted || tag_of(ran).is_some() && tag_of(ran) == tag_of(wanted);
        if track.past().any(is_same) {
            return Ok(());
        }
        return Err(Error::VersionNotComparable {
            wanted: format!("{program} {wanted}"),
            present: latest.clone(),
        });
    };
    let oldest = track.running().filter_map(|version| Release::of_image(version)).min().unwrap_or(newest);
    let wanted = format!("{program} {release}");
    // Once the next minor version has run, there is no way back to the stone.
    let is_skipped = |stone: Release| {
        let series = stone.series();
        oldest < stone && oldest.series() == series && newest.series() == series && release.series() > series
    };
    let skipped_stone = stones.iter().find(|stone| is_skipped(stone.release));
    let way_to = |stone: &SteppingStone| format!("{}, or another image of {}", stone.image, stone.release);
    if rank(release) < rank(newest) {
        Err(Error::Downgrade { wanted, newest: newest.to_string() })
    } else if let Some(stone) = skipped_stone {
        Err(Error::SkippedPatch { wanted, oldest: oldest.to_string(), next: way_to(stone) })
    } else if release.skips_from(oldest) {
        let stone = stones
            .iter()
            .find(|stone| stone.release.series() > oldest.series() && !stone.release.skips_from(oldest));
        let next = stone
            .map_or_else(|| oldest.next_series(), |stone| format!("{} or a later patch,", way_to(stone)));
        Err(Error::SkippedMinor { wanted, oldest: oldest.to_string(), next })
    } else {
        Ok(())
    }
}

/// A tag that the Cluster has already is left alone, whatever its form.
fn check_tag(config: &Config, data: &Data) -> Result<(), Error> {
    if data.k0s.knows(&config.version) || data.allows_any_version {
        return Ok(());
    }
    images::check_k0s_tag(&config.image, &config.version)
}

/// A digest wins over a tag, so the pods would go on as they are under the name of another version.
fn check_digest(config: &Config, seen: &Observed) -> Result<(), Error> {
    let live = seen.control_plane.set.as_ref().and_then(|set| set.container(K0S_CONTAINER)?.image.as_deref());
    let digests = live.and_then(|live| live.split_once('@')).zip(config.image.split_once('@'));
    match (digests, live.and_then(tag_of)) {
        (Some(((_, present), (_, wanted))), Some(tag)) if present == wanted && tag != config.version => {
            Err(Error::invalid(
                "version",
                format!(
                    "the digest is still that of {tag}: change the image's digest \
                     together with the version, or remove the digest"
                ),
            ))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
