#nullable enable

using System;
using System.Collections.Generic;
using System.Numerics;
using Evershard.Protobuf;

namespace Evershard
{
    /// <summary>What is on a tile.</summary>
    public enum TileKind
    {
        /// <summary>Nothing in the way.</summary>
        Free,
        /// <summary>One of the map's walls, or outside the map.</summary>
        Wall,
        /// <summary>An entity in view blocks it.</summary>
        Obstacle,
        /// <summary>Too far from the character, on a map in regions. See <see cref="Client.TerrainChanged"/>.</summary>
        Unknown,
    }

    // What the character sees, as of the last poll. Between two worlds, that is what it saw last.
    public sealed partial class Client
    {
        private readonly Dictionary<ulong, Entity> _entities = new();

        /// <summary>Only its numbers stay valid.</summary>
        private Native.Frame _frame;

        /// <summary>Whether a character has entered, and its connection has not ended for good.</summary>
        public bool IsPlaying { get; private set; }

        /// <summary>Everything in view. A <c>foreach</c> over it makes no garbage.</summary>
        public Dictionary<ulong, Entity>.ValueCollection Entities => _entities.Values;

        /// <summary>The own character, once it is in view.</summary>
        public Entity? Me => Find(_frame.Me);

        /// <summary>The name of the world's map.</summary>
        public string Map { get; private set; } = "";

        /// <summary>The world's id.</summary>
        public ulong World => _frame.World;

        /// <summary>A tile map's size, or zero on any other map.</summary>
        public (int Columns, int Rows) GridSize => ((int)_frame.Columns, (int)_frame.Rows);

        /// <summary>The areas that lead to other maps, each from its least corner.</summary>
        public IReadOnlyList<(Vector3 Corner, Vector3 Size, string Map)> Portals { get; private set; } = Array.Empty<(Vector3, Vector3, string)>();

        /// <summary>The world's ticks a second.</summary>
        public int TickRate => (int)_frame.TickHz;

        /// <summary>The latest tick that the client has heard of.</summary>
        public ulong LatestTick => _frame.Tick;

        /// <summary>The tick that the world is at now. It rises smoothly.</summary>
        public double ServerTick => _frame.ServerTick;

        /// <summary>The tick that other entities are drawn at, a little in the past.</summary>
        public double ShownTick => _frame.ShownTick;

        /// <summary>The smoothed round trip to the gateway.</summary>
        public TimeSpan RoundTrip => TimeSpan.FromSeconds(_frame.Stats.RoundTripSeconds);

        /// <summary>The share of sent packets that were lost, from 0 to 1.</summary>
        public double PacketLoss => _frame.Stats.Loss;

        /// <summary>The bytes since entering.</summary>
        public (ulong Sent, ulong Received) Traffic => (_frame.Stats.BytesSent, _frame.Stats.BytesReceived);

        /// <summary>An entity, if it is in view.</summary>
        public Entity? Find(ulong id) => _entities.TryGetValue(id, out var entity) ? entity : null;

        /// <summary>Where the server has an entity at a recent tick, which may lie between two.</summary>
        public EntityPose? PoseAt(ulong entity, double tick) =>
            Native.Found(Native.evershard_pose_at(Handle, entity, tick, out var pose)) ? new EntityPose(pose) : null;

        /// <summary>What is on the tile whose least corner is at x = <paramref name="column"/>, z = <paramref name="row"/>.</summary>
        public TileKind GetTile(int column, int row)
        {
            Native.Check(Native.evershard_tile(Handle, column, row, out var tile));
            return tile;
        }

        /// <summary>A data table's rows, or null until it has arrived. Keep them until <see cref="TableChanged"/>.</summary>
        public unsafe IReadOnlyList<TRow>? GetTable<TRow>(string name)
            where TRow : class, IMessage
        {
            if (!Native.Found(Native.evershard_table(Handle, Native.Utf8(name), out var table)))
            {
                return null;
            }
            var wanted = MessageType.Of<TRow>().Name;
            if (table.RowType.ToString() != wanted)
            {
                throw new EvershardException(Status.BadArgument, $"the rows of {name} are {table.RowType}, not {wanted}");
            }
            var rows = new TRow[(int)table.RowCount];
            for (var index = 0; index < rows.Length; index++)
            {
                rows[index] = Message.Parse<TRow>(table.Rows[index].Span);
            }
            return rows;
        }
    }
}
