#nullable enable

using System;
using System.Collections.Generic;

namespace Evershard
{
    /// <summary>What a <see cref="LockstepStep"/> did.</summary>
    public enum StepKind
    {
        /// <summary>Nothing, until more arrives.</summary>
        Idle,
        /// <summary>It ran a frame.</summary>
        Ran,
        /// <summary>It replaced the state, so whatever was made of the old one no longer holds.</summary>
        Resynced,
        /// <summary>Players' hashes differ after the frame.</summary>
        Desync,
        /// <summary>That was the match's last frame. Another match may follow.</summary>
        Ended,
        /// <summary>There is no match to follow just now.</summary>
        NoMatch,
        /// <summary>The simulation refused the state.</summary>
        Failed,
    }

    /// <summary>What a <see cref="Lockstep"/> has just done or learned.</summary>
    public readonly struct LockstepStep
    {
        private readonly int _cause;

        internal unsafe LockstepStep(in Native.Step step)
        {
            (Kind, Frame, Hash, _cause) = (step.Kind, step.Frame, step.Hash, step.Cause);
            (Reason, IsOutvoted) = (step.Reason.ToString(), step.Outvoted != 0);
            Odd = step.OddCount == 0 ? Array.Empty<ulong>() : new ReadOnlySpan<ulong>(step.Odd, (int)step.OddCount).ToArray();
        }

        /// <summary>What it did.</summary>
        public StepKind Kind { get; }

        /// <summary>The frame that it is about.</summary>
        public ulong Frame { get; }

        /// <summary>After a frame was run, the state's hash.</summary>
        public ulong Hash { get; }

        /// <summary>Why the state was replaced, if it was.</summary>
        public ResyncCause ResyncCause => (ResyncCause)_cause;

        /// <summary>Why the match ended, if it did.</summary>
        public EndCause EndCause => (EndCause)_cause;

        /// <summary>Why there is no match, or the state was refused.</summary>
        public string Reason { get; }

        /// <summary>After a desync, the characters whose hashes differ.</summary>
        public IReadOnlyList<ulong> Odd { get; }

        /// <summary>Whether they are resynced. Otherwise nobody is known to be right, and the match ends.</summary>
        public bool IsOutvoted { get; }
    }
}
