"""Sharing the clock. The crons and atd fire only on the minute, so their trials are booked, and the
other rows fill the time between. Nothing here runs beside a row: it gives way by calling pace()."""

import math
import time
from dataclasses import dataclass
from typing import Callable

import processes


@dataclass
class Booking:
    trial: Callable  # of the minute; a generator that prepares, yields, and collects
    busy: tuple  # from and to which second after the minute it needs the machine
    lead: float  # the seconds that it takes to prepare


class Agenda:
    def __init__(self):
        self.bookings = []
        self.reminders = []

    def book(self, trial, busy, lead=2):
        self.bookings.append(Booking(trial, busy, lead))

    def remind(self, seconds, action):
        """Call it at the first pause after so many seconds."""
        self.reminders.append((time.time() + seconds, action))

    def pace(self, seconds):
        """The caller is quiet now, and will then need the machine for about this long."""
        for reminder in [each for each in self.reminders if each[0] <= time.time()]:
            self.reminders.remove(reminder)
            reminder[1]()
        party = self._party()
        lead = sum(booking.lead for booking in party)
        minute = math.ceil((time.time() + lead) / 60) * 60
        if party and minute - lead < time.time() + seconds:
            processes.sleep_until(minute - lead)
            self._keep(party, minute)

    def finish(self):
        while self.bookings:
            self.pace(60)
        processes.sleep_until(max((due for due, _ in self.reminders), default=0))
        self.pace(0)

    def _party(self):
        """The earliest bookings that can share a minute, in the order in which they fire."""
        party = []
        for booking in self.bookings:
            if all(booking.busy[1] <= other.busy[0] or other.busy[1] <= booking.busy[0]
                   for other in party):
                party.append(booking)
        return sorted(party, key=lambda booking: booking.busy)

    def _keep(self, party, minute):
        trials = [booking.trial(minute) for booking in party]
        for trial in trials:
            next(trial, None)
        if time.time() > minute - 0.2:
            for booking, trial in zip(party, trials):
                trial.close()
                booking.lead *= 2
            return
        # Collecting ends sandboxes, which must not disturb a trial that is still under way.
        for booking, trial in reversed(list(zip(party, trials))):
            next(trial, None)
            self.bookings.remove(booking)
