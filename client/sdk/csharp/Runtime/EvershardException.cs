#nullable enable

using System;

namespace Evershard
{
    /// <summary>How something has ended.</summary>
    public enum Status
    {
        /// <summary>It worked.</summary>
        Ok,
        /// <summary>There is no such thing in view.</summary>
        NotFound,
        /// <summary>A value makes no sense.</summary>
        BadArgument,
        /// <summary>The client has been disposed.</summary>
        BadHandle,
        /// <summary>The native library is missing, or is of another version.</summary>
        WrongVersion,
        /// <summary>Something else has to come first, such as signing in or polling.</summary>
        WrongState,
        /// <summary>The client is in use by another thread, or by a lockstep step.</summary>
        Busy,
        /// <summary>The answer is no, and nothing was done.</summary>
        Refused,
        /// <summary>The world or the connection was lost before the answer came. It ran at most once.</summary>
        Unknown,
        /// <summary>No server was reached.</summary>
        Unreachable,
        /// <summary>The connection has ended.</summary>
        Closed,
        /// <summary>A later request took its place.</summary>
        Cancelled,
        /// <summary>The library has a bug, or the game's reply is not what was asked for.</summary>
        Internal,
    }

    /// <summary>A failure. Its message is for people, and its status for programs.</summary>
    public sealed class EvershardException : Exception
    {
        private readonly int _reason;

        internal EvershardException(Status status, string message, int reason = 0, Exception? cause = null)
            : base(message, cause)
        {
            Status = status;
            _reason = reason;
        }

        /// <summary>What kind of failure it is.</summary>
        public Status Status { get; }

        /// <summary>Why a login gateway refused, if one did.</summary>
        public Refusal Refusal => (Refusal)(Status == Status.Refused ? _reason : 0);

        /// <summary>Why the connection ended, if it did.</summary>
        public CloseReason CloseReason => (CloseReason)(Status == Status.Closed ? _reason : 0);
    }
}
