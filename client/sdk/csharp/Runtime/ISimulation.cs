#nullable enable

using System;

namespace Evershard
{
    /// <summary>
    /// The state of a lockstep match, which every client works out for itself from the same frames. It
    /// must come out the same on every machine: use whole numbers and ordered collections, keep the
    /// random source in the state, and read no clock. It must not use the client.
    /// </summary>
    public interface ISimulation
    {
        /// <summary>Replaces the state with what <see cref="Save"/> gave, or the match was started with. It may throw.</summary>
        void Load(ReadOnlySpan<byte> state);

        /// <summary>All of the state, in at most 1 MiB. Equal states must give equal bytes. The buffer may be used again.</summary>
        ReadOnlySpan<byte> Save();

        /// <summary>Runs a frame. Joins and leaves come first, and then whatever players sent, by seat.</summary>
        void RunFrame(ulong frame, ReadOnlySpan<Operation> operations);
    }

    /// <summary>A simulation with a cheaper hash than that of all its saved bytes.</summary>
    public interface IHashedSimulation : ISimulation
    {
        /// <summary>A number that differs whenever the state does.</summary>
        ulong Hash();
    }

    /// <summary>What an <see cref="Operation"/> is.</summary>
    public enum OperationKind
    {
        /// <summary>A character takes the seat, with the data that gameplay gave.</summary>
        Join,
        /// <summary>The seat is given up.</summary>
        Leave,
        /// <summary>The seat's player submitted the data.</summary>
        Input,
    }

    /// <summary>One thing that happens in a frame.</summary>
    public readonly struct Operation
    {
        // The library's own are read as these, so they are never made here.
#pragma warning disable CS0649
        private readonly Native.Operation _native;
#pragma warning restore CS0649

        /// <summary>What it is.</summary>
        public OperationKind Kind => _native.Kind;

        /// <summary>Whose it is.</summary>
        public uint Seat => _native.Seat;

        /// <summary>The character that joins.</summary>
        public ulong Character => _native.Character;

        /// <summary>Valid until <see cref="ISimulation.RunFrame"/> returns.</summary>
        public ReadOnlySpan<byte> Data => _native.Data.Span;
    }
}
