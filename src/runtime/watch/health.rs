//! What a watch does after each failure, as a state machine with no I/O.

use std::time::Duration;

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
    /// A list is complete, or a watch has run its time. Says whether that ends a streak that was logged.
    pub fn succeed(&mut self) -> bool {
        self.has_listed = true;
        std::mem::take(&mut self.streak).is_logged
    }

    /// `code` is the HTTP status, if the server answered.
    pub fn fail(&mut self, code: Option<u16>) -> Reaction {
        let streak = &mut self.streak;

        streak.failures += 1;
        streak.refusals = if code == Some(403) { streak.refusals + 1 } else { 0 };
        let warns = code != Some(404) && streak.failures == ROUTINE_FAILURES;
        streak.is_logged |= warns;
        // An API server that is starting refuses everyone until it has read the roles.
        self.has_listed &= code != Some(404) && streak.refusals < ROUTINE_FAILURES;
        // After any other failure the server may have been restored, and would wait in silence for our version.
        // A list adds to the load of a busy server, so that one is put off.
        let resumes = code == Some(429) && streak.failures < THROTTLING_TOLERATED;
        let pause = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(streak.failures - 1)).min(SLOWEST_RETRY);
        Reaction { pause, resumes, keeps_state: self.has_listed, warns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One word per failure of a watch that has listed. 0 stands for no answer.
    fn reactions(codes: &[u16]) -> String {
        let mut health = Health::default();
        health.succeed();
        let word = |code: &u16| {
            let reaction = health.fail(Some(*code).filter(|code| *code != 0));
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
    fn only_throttling_is_resumed_and_a_lasting_failure_is_logged_once() {
        for (codes, expected) in [
            (&[0, 503, 0, 0][..], "list list list! list"),
            (&[410], "list"),
            (&[429; 6], "resume resume resume! resume resume list"),
            (&[403, 403, 403, 500], "list list unavailable! unavailable"),
            (&[403, 0, 403, 403], "list list list! list"),
            (&[404; 3], "unavailable unavailable unavailable"),
        ] {
            assert_eq!(reactions(codes), expected, "{codes:?}");
        }
    }

    #[test]
    fn pauses_double_up_to_a_limit_and_a_success_starts_them_again() {
        let mut health = Health::default();
        let pauses = [(); 40].map(|()| health.fail(None).pause.as_millis());
        assert_eq!((&pauses[..7], pauses[39]), (&[250, 500, 1000, 2000, 4000, 8000, 8000][..], 8000));
        assert!(health.succeed());
        assert_eq!(health.fail(None).pause, FIRST_RETRY);
    }
}
