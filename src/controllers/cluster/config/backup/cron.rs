//! A schedule, read as a Kubernetes CronJob reads it.
//!
//! croner finds the times, but has a dialect of its own. So each field is spelled out for it as a list of numbers.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const MONTH_LENGTHS: [usize; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const NANOSECONDS: i64 = 1_000_000_000;

#[derive(Clone)]
pub enum Turns {
    Calendar(Box<Cron>),
    /// This many seconds after the last.
    Every(i64),
    /// As on 31 February.
    Never,
}

impl Turns {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains("TZ=") {
            return Err("must not name a time zone; set timeZone".into());
        }
        let fields = match text.trim() {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            other => other,
        };
        if let Some(duration) = fields.strip_prefix("@every ") {
            let length =
                nanoseconds(duration).ok_or("@every must be followed by a duration such as 1h30m")?;
            return Ok(Self::Every((length / NANOSECONDS).max(1)));
        }
        match Calendar::parse(fields) {
            Some(calendar) => calendar.turns(),
            // What only croner takes, such as 7 for Sunday or L for a month's last day, has its meaning.
            None => match Self::of_croner(fields)? {
                turns if turns.next_after(0, &TimeZone::UTC).is_none() => Ok(Self::Never),
                turns => Ok(turns),
            },
        }
    }

    fn of_croner(fields: &str) -> Result<Self, String> {
        // A sixth field would turn daily into hourly.
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        let cron = parser.parse(fields).map_err(|error| format!("must be five cron fields: {error}"))?;
        Ok(Self::Calendar(Box::new(cron)))
    }

    /// Times are seconds since the epoch.
    pub fn next_after(&self, time: i64, zone: &TimeZone) -> Option<i64> {
        match self {
            Self::Calendar(cron) => {
                let start = jiff::Timestamp::from_second(time).ok()?.to_zoned_datetime(zone.clone());
                Some(cron.find_next_occurrence(&start, false).ok()?.timestamp().as_second())
            }
            Self::Every(seconds) => time.checked_add(*seconds),
            Self::Never => None,
        }
    }
}

struct Calendar {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

impl Calendar {
    fn parse(text: &str) -> Option<Self> {
        let [minutes, hours, days, months, weekdays] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            minutes: Field::parse(minutes, 0..=59, &[])?,
            hours: Field::parse(hours, 0..=23, &[])?,
            days: Field::parse(days, 1..=31, &[])?,
            months: Field::parse(months, 1..=12, &MONTHS)?,
            weekdays: Field::parse(weekdays, 0..=6, &WEEKDAYS)?,
        })
    }

    /// A day must match both of its fields if one is a star, and otherwise either.
    fn turns(self) -> Result<Turns, String> {
        let Self { minutes, hours, days, months, weekdays } = self;
        let longest_month = months.values.iter().map(|month| MONTH_LENGTHS[month - 1]).max().unwrap_or(0);
        let has_day = days.values.first().is_some_and(|day| *day <= longest_month);
        let has_weekday = !weekdays.values.is_empty();
        let comes =
            if days.is_star || weekdays.is_star { has_day && has_weekday } else { has_day || has_weekday };
        if !comes || [&minutes, &hours, &months].iter().any(|field| field.values.is_empty()) {
            return Ok(Turns::Never);
        }
        Turns::of_croner(&[minutes, hours, days, months, weekdays].map(|field| field.text()).join(" "))
    }
}

#[derive(Default)]
struct Field {
    values: BTreeSet<usize>,
    is_star: bool,
}

impl Field {
    /// `names` stand for the first values of `all`.
    fn parse(text: &str, all: RangeInclusive<usize>, names: &[&str]) -> Option<Self> {
        let (first, last) = all.into_inner();
        let number = |word: &str| match names.iter().position(|name| name.eq_ignore_ascii_case(word)) {
            Some(position) => Some(first + position),
            None => word.parse().ok(),
        };
        let mut field = Self::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let (range, step) = match item.split_once('/') {
                Some((range, step)) => (range, Some(step.parse().ok().filter(|step| *step > 0)?)),
                None => (item, None),
            };
            let (start, end) = match range.split('-').collect::<Vec<_>>()[..] {
                ["*" | "?", ..] => {
                    field.is_star |= step.unwrap_or(1) == 1;
                    (first, last)
                }
                [start] if step.is_some() => (number(start)?, last),
                [only] => (number(only)?, number(only)?),
                [start, end] => (number(start)?, number(end)?),
                _ => return None,
            };
            if start < first || end > last || start > end {
                return None;
            }
            field.values.extend((start..=end).step_by(step.unwrap_or(1)));
        }
        Some(field)
    }

    /// An empty field of days leaves the choice to the other, as a star does.
    fn text(&self) -> String {
        if self.is_star || self.values.is_empty() {
            return "*".into();
        }
        self.values.iter().map(usize::to_string).collect::<Vec<_>>().join(",")
    }
}

/// A duration as Go writes it, such as `1.5h` or `-2m30s`.
fn nanoseconds(text: &str) -> Option<i64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
            "ms" => 1_000_000,
            "s" => NANOSECONDS,
            "m" => 60 * NANOSECONDS,
            "h" => 3600 * NANOSECONDS,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let scale = 10_i128.pow(fraction.len().try_into().ok()?);
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        total = total.checked_add(digits.checked_mul(unit.into())? / scale)?;
        rest = after;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;

    use super::*;

    fn turns(text: &str, zone: &str, after: &str) -> Result<String, String> {
        let (turns, zone) = (Turns::parse(text)?, TimeZone::get(zone).unwrap());
        let start = after.parse::<Timestamp>().unwrap().as_second();
        let times = std::iter::successors(Some(start), |time| turns.next_after(*time, &zone)).skip(1).take(3);
        let times: Vec<_> = times.map(|time| Timestamp::from_second(time).unwrap().to_string()).collect();
        Ok(if times.is_empty() { "never".into() } else { times.join(" ") })
    }

    /// A scenario holds the same table against the API server.
    #[test]
    fn a_schedule_means_what_it_does_in_a_cron_job() {
        let table = include_str!("../../../../../tests/backups/schedules.txt");
        for (text, expected) in table.lines().filter_map(|line| line.split_once(" => ")) {
            let found = turns(text, "UTC", "2027-01-01T00:00:00Z").unwrap_or("refused".into());
            assert_eq!(found, expected, "{text}");
        }
    }

    #[test]
    fn sunday_may_be_7_and_the_last_day_l() {
        let after = "2027-01-01T00:00:00Z";
        assert_eq!(turns("0 0 * * 7", "UTC", after), turns("@weekly", "UTC", after));
        assert!(turns("0 0 L * *", "UTC", after).unwrap().contains("2027-02-28"));
    }

    #[test]
    fn an_hourly_schedule_misses_no_hour_when_the_clocks_go_back() {
        assert_eq!(
            turns("0 0/1 * * *", "Europe/Berlin", "2027-10-30T23:30:00Z").unwrap(),
            "2027-10-31T00:00:00Z 2027-10-31T01:00:00Z 2027-10-31T02:00:00Z"
        );
    }
}
