//! What a watch does after each failure, as a state machine with no I/O.

use std::time::{Duration, Instant};

const FIRST_RETRY: Duration = Duration::from_millis(250);
/// Also how soon a new CRD or a new grant is noticed.
const SLOWEST_RETRY: Duration = Duration::from_secs(8);
/// Fewer failures in a row are routine: watches expire, and API servers restart.
const ROUTINE_FAILURES: u32 = 3;
/// The pauses up to this failure come to about eight seconds.
const THROTTLING_TOLERATED: u32 = 6;

#[derive(Default)]
pub struct Health {
    has_listed: bool,
    streak: Streak,
}

/// Failures with no success between them.
#[derive(Default)]
struct Streak {
    failures: u32,
    /// How many of the latest ones were for lack of rights.
    refusals: u32,
    latest: Option<Instant>,
    is_logged: bool,
}

pub struct Reaction {
    pub pause: Duration,
    /// Whether the watch goes on from its resource version. Otherwise it lists again.
    pub resumes: bool,
    /// Whether the last known state is still the best one.
    pub keeps_state: bool,
    /// True once per streak.
    pub warns: bool,
}

impl Health {
    /// A list is complete, or an event has come. Says whether that ends a streak that was logged.
    pub fn succeed(&mut self) -> bool {
        self.has_listed = true;
        std::mem::take(&mut self.streak).is_logged
    }

    /// A list has hung, so the time since the last failure was no sign of success.
    pub fn time_out(&mut self) {
        self.streak.latest = None;
    }

    /// `code` is the HTTP status, if the server answered.
    pub fn fail(&mut self, code: Option<u16>, now: Instant) -> Reaction {
        let streak = &mut self.streak;
        // A resumed watch of a quiet kind gives no sign of success, except that the failures stop.
        if streak.latest.is_some_and(|latest| now.duration_since(latest) > 4 * SLOWEST_RETRY) {
            *streak = Streak::default();
        }
        streak.latest = Some(now);
        streak.failures += 1;
        streak.refusals = if code == Some(403) { streak.refusals + 1 } else { 0 };
        let warns = code != Some(404) && streak.failures == ROUTINE_FAILURES;
        streak.is_logged |= warns;
        // An API server that is starting refuses everyone until it has read the roles.
        self.has_listed &= code != Some(404) && streak.refusals < ROUTINE_FAILURES;
        let resumes = match code {
            // A list would add to the load, so it is put off for longer.
            Some(429) => streak.failures < THROTTLING_TOLERATED,
            // A resumed watch never says that it has caught up, as a list does.
            None | Some(401 | 500..=503) => !streak.is_logged,
            Some(_) => false,
        };
        let pause = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(streak.failures - 1)).min(SLOWEST_RETRY);
        Reaction { pause, resumes, keeps_state: self.has_listed, warns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One word per failure of a watch that has listed. 0 stands for no answer.
    fn reactions(codes: &[u16], seconds_apart: u64) -> String {
        let (mut health, mut now) = (Health::default(), Instant::now());
        health.succeed();
        let word = |code: &u16| {
            now += Duration::from_secs(seconds_apart);
            let reaction = health.fail(Some(*code).filter(|code| *code != 0), now);
            let word = match (reaction.keeps_state, reaction.resumes) {
                (false, _) => "unavailable",
                (true, true) => "resume",
                (true, false) => "list",
            };
            format!("{word}{}", if reaction.warns { "!" } else { "" })
        };
        codes.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_brief_failure_is_resumed_and_a_lasting_one_is_logged_once_and_listed_again() {
        for (codes, seconds_apart, expected) in [
            (&[0, 503, 0, 0][..], 1, "resume resume list! list"),
            (&[0, 0, 0, 0], 60, "resume resume resume resume"),
            (&[410], 1, "list"),
            (&[429; 6], 1, "resume resume resume! resume resume list"),
            (&[403, 403, 403, 500], 1, "list list unavailable! unavailable"),
            (&[403, 0, 403, 403], 1, "list resume list! list"),
            (&[404; 3], 1, "unavailable unavailable unavailable"),
        ] {
            assert_eq!(reactions(codes, seconds_apart), expected, "{codes:?}");
        }
    }

    #[test]
    fn pauses_double_up_to_a_limit_and_a_success_starts_them_again() {
        let (mut health, now) = (Health::default(), Instant::now());
        let pauses = [(); 40].map(|()| health.fail(None, now).pause.as_millis());
        assert_eq!((&pauses[..7], pauses[39]), (&[250, 500, 1000, 2000, 4000, 8000, 8000][..], 8000));
        assert!(health.succeed());
        assert_eq!(health.fail(None, now).pause, FIRST_RETRY);
    }
}
