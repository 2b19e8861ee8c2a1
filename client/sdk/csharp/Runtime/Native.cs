#nullable enable

using System;
using System.Numerics;
using System.Runtime.InteropServices;
using System.Text;

// The library sets the fields.
#pragma warning disable CS0649

namespace Evershard
{
    /// <summary>The native library, as <c>evershard.h</c> declares it. A C <c>bool</c> is a byte here.</summary>
    internal static unsafe class Native
    {
        public const string Version = "{{version}}";
#if UNITY_IOS && !UNITY_EDITOR
        public const string Library = "__Internal";
#else
        public const string Library = "evershard_c";
#endif

        [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
        public delegate IntPtr Load(IntPtr user, Data state);

        [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
        public delegate void Save(IntPtr user, Data* state);

        [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
        public delegate void RunFrame(IntPtr user, ulong frame, Operation* operations, nuint count);

        [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
        public delegate ulong Hash(IntPtr user);

        public enum EventKind
        {
            Done,
            Character,
            Entered,
            Left,
            SchemaChanged,
            TableChanged,
            Spawned,
            Despawned,
            Changed,
            Removed,
            Rpc,
            Problem,
            Waiting,
            Announcement,
            Resuming,
            Resumed,
            Dropped,
            Closed,
            HostChanged,
            TerrainChanged,
        }

        /// <summary>As C takes a string.</summary>
        public static byte[]? Utf8(string? text)
        {
            if (text != null && text.Contains('\0'))
            {
                throw new ArgumentException("a name or a password cannot have a NUL character");
            }
            return text == null ? null : Encoding.UTF8.GetBytes(text + '\0');
        }

        public static void Check(Status status)
        {
            if (status != Status.Ok)
            {
                throw new EvershardException(status, Marshal.PtrToStringUTF8(evershard_last_error()) ?? "");
            }
        }

        /// <summary>As <see cref="Check"/>, but what is missing is no error.</summary>
        public static bool Found(Status status)
        {
            Check(status == Status.NotFound ? Status.Ok : status);
            return status == Status.Ok;
        }

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern IntPtr evershard_last_error();

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_create(byte[]? version, byte[]? urls, in Options options, out ulong client);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_free(ulong client);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_poll(ulong client, out Frame frame);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_cancel(ulong client, ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_play(ulong client, in Account account, byte[]? character, Data creation, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_sign_in(ulong client, in Account account, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_list_characters(ulong client, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_create_character(ulong client, byte[]? name, Data creation, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_delete_character(ulong client, ulong character, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_select_character(ulong client, ulong character, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_change_password(ulong client, byte[]? current, byte[]? password, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_upgrade_guest(ulong client, in Account account, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_export_account(ulong client, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_erase_account(ulong client, byte[]? password, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_call(ulong client, byte[] name, Data message, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_travel(ulong client, byte[] name, Data message, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_log_out(ulong client, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_move_to(ulong client, Point destination, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_walk(ulong client, Vector3* waypoints, nuint count, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_steer(ulong client, Point direction, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_stop(ulong client, out ulong request);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_pose_at(ulong client, ulong entity, double tick, out Pose pose);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_tile(ulong client, int column, int row, out TileKind tile);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_table(ulong client, byte[]? name, out Table table);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_lockstep_follow(ulong client, Simulation* simulation);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_lockstep_step(ulong client, out Step step);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern Status evershard_lockstep_submit(ulong client, Data input, out ulong frame);

        /// <summary>Text or bytes.</summary>
        public readonly struct Data
        {
            private readonly byte* _pointer;
            private readonly nuint _size;

            public Data(byte* pointer, int size)
            {
                _pointer = pointer;
                _size = (nuint)size;
            }

            public ReadOnlySpan<byte> Span => new(_pointer, (int)_size);

            public override string ToString() => _size == 0 ? "" : Encoding.UTF8.GetString(_pointer, (int)_size);
        }

        public struct Options
        {
            public byte NoResume, NoPrediction;
            public uint EventCapacity;
        }

        public struct Account
        {
            public uint Kind;
            public byte* Name, Secret;
        }

        public struct Pose
        {
            public Point Position;
            public float Yaw;
            public float RotationX, RotationY, RotationZ, RotationW;
            public byte HasOrientation, IsFlying;
        }

        /// <summary>Not a <see cref="Vector3"/>, which runtimes align and pass in ways of their own.</summary>
        public struct Point
        {
            public float X, Y, Z;

            public static implicit operator Point(Vector3 vector) => new() { X = vector.X, Y = vector.Y, Z = vector.Z };

            public static implicit operator Vector3(Point point) => new(point.X, point.Y, point.Z);
        }

        public struct Event
        {
            public EventKind Kind;
            public Status Status;
            public int Reason;
            public ulong Request, Entity, Tick;
            public Data Name, Text, Data;
        }

        public struct Entity
        {
            public ulong Id;
            public Pose Pose;
            public byte HasPose;
        }

        public struct Portal
        {
            public Point Corner, Size;
            public Data Map;
        }

        public struct Stats
        {
            public double RoundTripSeconds, Loss;
            public ulong BytesSent, BytesReceived, Resumes;
        }

        public struct Frame
        {
            public Event* Events;
            public nuint EventCount;
            public Entity* Entities;
            public nuint EntityCount;
            public Portal* Portals;
            public nuint PortalCount;
            public Data Map;
            public ulong World, Me, Tick;
            public double ServerTick, ShownTick;
            public uint TickHz, Columns, Rows;
            public Stats Stats;
        }

        public struct Table
        {
            public Data RowType;
            public Data* Rows;
            public nuint RowCount;
        }

        public struct Operation
        {
            public OperationKind Kind;
            public uint Seat;
            public ulong Character;
            public Data Data;
        }

        public struct Simulation
        {
            public IntPtr User, Load, Save, Step, Hash;
        }

        public struct Step
        {
            public StepKind Kind;
            public int Cause;
            public ulong Frame, Hash;
            public Data Reason;
            public ulong* Odd;
            public nuint OddCount, FramesReady;
            public uint Seat;
            public byte HasSeat, Outvoted;
        }
    }
}
